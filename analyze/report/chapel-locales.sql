select locale, state, tasks, concurrency, cpu_seconds, clock_seconds
from {chapel-locales}
order by cpu_seconds desc, tasks desc, locale;
