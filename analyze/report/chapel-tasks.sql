select count(*) as tasks, ranges(locale) as locales, state, function, file, line
from {chapel-tasks}
group by state, function, file, line
order by tasks desc, file, line;
