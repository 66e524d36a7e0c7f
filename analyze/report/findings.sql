-- A stack overflow's message ends with the value of the variable that set the size.
select kind, process,
       iif(kind = 'stack-overflow' and instr(message, '_STACKSIZE=') and not :environment,
           substr(message, 1, instr(message, '_STACKSIZE=') - 1) || '_STACKSIZE is too small.',
           message) as message
from report.found f left join report.processes using (snapshot)
order by f.rowid;
