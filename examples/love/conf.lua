---@param settings table
function love.conf(settings)
  settings.window.title, settings.window.width, settings.window.height = "Ink and duck", 640, 640
  settings.modules.audio, settings.modules.sound, settings.modules.joystick = false, false, false
end
