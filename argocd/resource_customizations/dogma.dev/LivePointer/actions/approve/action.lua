local status = obj.status or {}
local held = status.held or {}
if status.pinned then
  error("A rollback pins the live model. Release it, then approve.", 0)
end
for _, condition in ipairs(status.conditions or {}) do
  if condition.type == "Watching" and condition.status == "True" then
    error("The live model is still being watched. Wait or release it, then approve.", 0)
  end
end
if #held == 0 then
  error("No candidate awaits approval.", 0)
end

-- Among several it never chooses: the best may have changed since the user looked.
local wanted = (actionParams or {}).candidate or (#held == 1 and held[1].candidate)
local names = {}
for _, model in ipairs(held) do
  if model.candidate == wanted then
    obj.spec.request = { action = "approve", revision = status.revision, candidate = wanted }
    return obj
  end
  table.insert(names, model.candidate)
end
error("Give one of these as `candidate`, or to `kubectl dogma approve`: " .. table.concat(names, ", ") .. ".", 0)
