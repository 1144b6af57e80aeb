local status = obj.status or {}
local held = status.held or {}
local pinned = status.pinned == true
local phase = (status.watch or {}).phase
local asks = phase == "Inconclusive" or phase == "Failed"
local watched = asks or phase == "Waiting" or phase == "Watching"

return {
  rollback = {
    disabled = pinned or status.previous == nil,
    displayName = status.previous and ("Roll back to " .. status.previous.candidate) or "Roll back",
    iconClass = "fa fa-fw fa-undo",
  },
  release = {
    disabled = not (pinned or asks),
    displayName = asks and "End the watch" or "Release the pin",
    iconClass = "fa fa-fw fa-play",
  },
  approve = {
    disabled = pinned or watched or #held == 0,
    displayName = #held == 1 and ("Approve " .. held[1].candidate) or "Approve",
    iconClass = "fa fa-fw fa-check",
    params = #held > 1 and { { name = "candidate" } } or nil,
  },
}
