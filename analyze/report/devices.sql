select count(*) as count, device_kind as kind, device_name as model, isa,
       max(device_pause_ms) as pause_ms
from devices
where device_kind <> 'cpu'
group by device_kind, device_name, isa;
