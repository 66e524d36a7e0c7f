-- Those of one host that were taken alike share a row. A command line often carries secrets.
select ranges(snapshot) as snapshots, ranges(rank) as ranks, host,
       iif(count(distinct pid) = 1, pid, null) as pid,
       iif(count(*) = 1, basename(path), null) as saved_as,
       iif(:environment, command, null) as command, arch,
       replace(substr(min(taken_at), 1, 19), 'T', ' ') as taken_at, reason, signal, exit_code,
       method, round(max(pause_ms), 1) as pause_ms, iif(complete, null, 'yes') as incomplete
from snapshots
where arch is not null or snapshot not in (select snapshot from locales)
group by host, executable, iif(:environment, command, null), arch, reason, signal, exit_code, method,
         complete
order by complete, signal is null, min(snapshot);
