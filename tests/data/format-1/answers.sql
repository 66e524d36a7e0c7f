-- Each recorded field, and a value that needs each kind of memory and embedded file.
select producer, host, pid, ppid, rank, job_size, command, executable, arch, taken_at, reason, signal,
  signal_sender, exit_code, method, pause_ms, complete from snapshots;
select device, device_kind, device_name, taken_at, isa, device_pause_ms from devices;
select thread, tid, inner_tid, thread_name, thread_state, wchan, syscall, syscall_arguments, fault, pc, sp,
  user_seconds, system_seconds, last_cpu from threads where device_kind = 'cpu';
select thread, device_kind, thread_name, fault, pc, simd_width, exec_mask, live_mask, kernel, unit, slot
  from threads where device_kind != 'cpu';
select device, start, end, permissions, path, file_offset, captured_bytes from mappings
  where path is not '[vsyscall]';
select path, build_id, embedded from modules where device = 1;
select fd, path, mode, position from open_files where fd < 4;
select name, value from environment;
select kind, thread, message, advice from problems where message like '%did not%';
select kind, owner_pid, owner_name from waits where owner_pid is not null;
select depth, function, line from frames where thread = 1;
select name, value from globals where name = 'grid';
select thread, lane, name, value from variables where name = 'answer' or thread in (3, 12) and lane = 1
  and name in ('tid', 'gid', 'lid', 'n', 'bias');
select name, launch_id, status, groups_x, group_size_x, threads, lanes, active_lanes from kernels;
select device_kind, function, line, active, count(*) as lanes, sum(group_x) as groups, sum(item_x) as items
  from lanes where device_kind in ('nvidia', 'intel') group by 1, 2, 3, 4;
select fault, thread, lane, address from faults where device_kind = 'intel';
select thread, coreid, mesh_row, mesh_col, workgroup, halted, idle from epiphany_cores;
select locale, locale_count, format, tasks from locales;
select tag, kind, file, count(*) as transfers, sum(bytes) as bytes from transfers group by 1, 2, 3;
