-- Every distinct call stack, commonest first.
select stack, threads, ranks, text, lanes
from stacks
order by threads desc, stack;
