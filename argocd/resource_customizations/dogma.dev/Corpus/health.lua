local status = obj.status or {}
if status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the operator." }
end

-- Building is Progressing, so that a later sync wave finds its data. A routine check is no news.
local health = {
  Ready = "Healthy",
  Checking = "Healthy",
  Suspended = "Suspended",
  Stalled = "Degraded",
}
return { status = health[status.phase] or "Progressing", message = status.message }
