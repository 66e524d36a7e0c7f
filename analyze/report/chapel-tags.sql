select tag, tasks, concurrency, cpu_seconds, clock_seconds, gets, puts, forks, bytes,
       iif(lower_bound, 'a lower bound', null) as bytes_are
from {chapel-tags};
