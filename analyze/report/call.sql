-- The text of one node of the call tree.
select function, file, line, coalesce(module, '') as module, note,
       case when function is null and note is not null and module is null then null
            when function is null or module_offset is not null
            then coalesce(basename(module) || coalesce('+' || hex64(module_offset), ''),
                          hex64(module_offset), 'unknown code')
            when file is null then basename(module) end as unplaced,
       iif(ranks glob '*[,-]*', 'ranks ', 'rank ') || ranks as ranks,
       threads, nullif(lanes, threads) as lanes
from call_tree
where node = ?;
