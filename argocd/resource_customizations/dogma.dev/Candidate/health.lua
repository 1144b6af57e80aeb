local status = obj.status or {}
if status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the operator." }
end

-- Rejected and Withdrawn are Healthy: the gates or the rollback did their job.
local health = {
  Promoted = "Healthy",
  Rejected = "Healthy",
  Withdrawn = "Healthy",
  Held = "Suspended",
  Failed = "Degraded",
}
local result = { status = health[status.phase] or "Progressing", message = status.phase .. ": " .. status.message }
for _, condition in ipairs(status.conditions or {}) do
  if condition.type == "Stalled" and condition.status == "True" then
    result.status = "Degraded"
  end
end
return result
