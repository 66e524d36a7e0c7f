-- Only where the matrix has no room for its numbers; see traffic.c.
select source, destination, locale as issued_by, gets, puts, forks, bytes,
       iif(strided, 'a lower bound', null) as bytes_are
from links
where (select max(locale_count) from locales) > 12
order by bytes desc
limit 10;
