-- The traffic from each Chapel locale to each other.
select source, destination, sum(gets) as gets, sum(puts) as puts, sum(forks) as forks,
       sum(gets + puts + forks) as transfers, sum(bytes) as bytes,
       max(strided) > 0 as lower_bound
from (select source, destination, gets, puts, forks, bytes, strided
      from links
      where :tag is null and :tag_number is null
      union all
      select source, destination, gets, puts, forks, bytes, strided
      from tag_links
      where coalesce(:tag, :tag_number) is not null
        and (:tag is null or tag = :tag) and (:tag_number is null or tag_number = :tag_number))
group by source, destination
order by source, destination;
