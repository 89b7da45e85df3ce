-- Takes a diagnosis' operator and culprit. Returns the id of its fault, or null if either was not found.
create or replace macro fault_id(operator, culprit) as left(sha256(operator || chr(10) || culprit), 12);
