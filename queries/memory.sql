-- Address space by file or kind, largest first.
select snapshot, coalesce(path, '[anonymous]') as path, count(*) as mappings,
       sum(size) as size, sum(captured_bytes) as captured_bytes
from mappings
group by 1, 2
order by snapshot, size desc;
