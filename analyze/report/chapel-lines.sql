select file, line, transfers, gets, puts, forks, bytes,
       iif(lower_bound, 'a lower bound', null) as bytes_are, locales
from {chapel-lines};
