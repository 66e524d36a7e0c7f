-- All stacks as one call tree, with the ranks on each branch.
select threads, lanes,
       iif(length(ranks) > 40, rtrim(substr(ranks, 1, 40), '0123456789-') || '...',
           coalesce(ranks, '')) as ranks,
       drawing as calls
from call_tree
where drawing is not null
order by node;
