local status = obj.status or {}
local holds = status.pinned
for _, condition in ipairs(status.conditions or {}) do
  holds = holds or (condition.type == "Watching" and condition.status == "True")
end
if not holds then
  error("The live model is neither pinned nor watched, so there is nothing to release.", 0)
end

obj.spec.request = { action = "release", revision = status.revision }
return obj
