-- A map of an Epiphany chip: each core's state and function.
with cores as materialized (select * from mesh_cores),
width as (select max(9, max(length(place)) + 2) as room from cores)
select mesh_row as "row",
       rtrim(group_concat(printf('%-*s', room, state), '')) || char(10)
       || rtrim(group_concat(printf('%-*s', room, place), '')) as cores
from (select * from cores, width order by snapshot, mesh_row, mesh_col)
group by snapshot, mesh_row
order by snapshot, mesh_row;
