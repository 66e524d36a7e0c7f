-- Each Chapel get, put and fork.
select time, task, kind, mode, source, destination, bytes, lower_bound, tag, file, line
from transfers
where (:task is null or task = :task)
  and (:source is null or source = :source)
  and (:destination is null or destination = :destination)
  and (:tag is null or tag = :tag) and (:tag_number is null or tag_number = :tag_number);
