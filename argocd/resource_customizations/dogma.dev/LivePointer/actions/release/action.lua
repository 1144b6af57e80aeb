local status = obj.status or {}
local phase = (status.watch or {}).phase
-- Not a watch that goes well: a double click would end that of the model that the first click let through.
if not (status.pinned or phase == "Inconclusive" or phase == "Failed") then
  error("No rollback pins the live model and no watch asks for a person, so there is nothing to release.", 0)
end

obj.spec.request = { action = "release", revision = status.revision }
return obj
