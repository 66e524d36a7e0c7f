-- Address space by file or kind, largest first.
select snapshot, coalesce(path, iif(device_kind = 'cpu', '[anonymous]', '[GPU ' || device || ']'))
           as path,
       count(*) as mappings, sum(size) as size, sum(captured_bytes) as captured_bytes
from mappings join devices using (snapshot, device)
group by 1, 2
order by snapshot, size desc;
