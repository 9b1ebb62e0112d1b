"""Run by test_blender_window.py inside Blender. Only the add-on's own timer moves things on here."""

import os
import re
import shutil
import sys
import time
import traceback
from pathlib import Path

import bpy

ROOT, WILD, ENDLESS = sys.argv[-3:]
PATIENCE = 60
# A folder for screenshots, such as the README's.
PICTURES = os.environ.get("CLHOST_PICTURES")
drawn = {}


def until(look):
    deadline = time.monotonic() + PATIENCE
    while not look():
        assert time.monotonic() < deadline, "it never came"
        yield


def watch_drawing(panel):
    draw = panel.draw

    def noting(self, context):
        draw(self, context)
        drawn[panel.__name__] = repr(self.layout.introspect())

    panel.draw = noting


def picture(name):
    if PICTURES:
        for _ in range(20):
            yield
        bpy.ops.screen.screenshot(filepath=f"{PICTURES}/{name}.png")


def open_the_tab(window, area):
    """Python cannot choose a tab, so this clicks down the edge of the sidebar."""
    area.spaces.active.show_region_ui = True
    (sidebar,) = (region for region in area.regions if region.type == "UI")
    yield from until(lambda: sidebar.width > 1)
    for down in range(20, 400, 15):
        place = {"x": sidebar.x + sidebar.width - 10, "y": sidebar.y + sidebar.height - down}
        for kind, value in [("MOUSEMOVE", "NOTHING"), ("LEFTMOUSE", "PRESS"), ("LEFTMOUSE", "RELEASE")]:
            window.event_simulate(kind, value, **place)
            yield
        if drawn:
            return
    raise AssertionError("there is no tab")


def steps():
    bpy.ops.preferences.addon_install(filepath=os.environ["CLHOST_BLENDER_ZIP"])
    bpy.ops.preferences.addon_enable(module="clhost_blender")
    from clhost_blender import live, panel

    for each in panel.Main, panel.Params, panel.Inputs, panel.Outputs:
        watch_drawing(each)
    # Blender's `introspect` fails on a label that ends with a quote.
    paragraph = panel._paragraph
    panel._paragraph = lambda layout, context, text: paragraph(layout, context, text.replace("'", "’"))
    window, scene = bpy.context.window_manager.windows[0], bpy.context.scene
    window.event_simulate("ESC", "PRESS")
    (area,) = (area for area in window.screen.areas if area.type == "VIEW_3D")
    for each in list(bpy.data.objects):
        bpy.data.objects.remove(each)
    yield from open_the_tab(window, area)
    assert "Add Script" in drawn["Main"]

    def script():
        return scene.clhost.scripts[scene.clhost.active]

    def made(name):
        slot = script().outputs.get(name)
        return slot and (slot.object or slot.image)

    def save(text):
        Path("saving").write_text(text)
        os.replace("saving", "scripts/rock.lua")

    shutil.copytree(Path(ROOT, "scripts"), "scripts")
    for name, usual, small in [
        ("rock", "  112,", "  24,"),
        ("bake", '"size", 512', '"size", 64'),
        ("fluid", '"size", 512', '"size", 128'),
    ]:
        Path(f"scripts/{name}.lua").write_text(Path(f"scripts/{name}.lua").read_text().replace(usual, small))
    rock = Path("scripts/rock.lua").read_text()
    bpy.ops.clhost.add(filepath=os.path.abspath("scripts/rock.lua"))
    yield from until(lambda: made("rock") and "Up to date" in drawn["Main"] and "rock" in drawn.get("Outputs", ""))
    assert "Roughness" in drawn["Params"] and not made("rock").data.validate()
    before = len(made("rock").data.vertices)
    script().params["size"]["value"] = 160 if PICTURES else 40
    yield from until(lambda: len(made("rock").data.vertices) > 2 * before)
    view = area.spaces.active
    view.shading.color_type, view.overlay.show_cursor, view.region_3d.view_distance = "VERTEX", False, 3
    view.region_3d.view_location = (0.15, 0.2, 0)
    yield from picture("blender")
    bpy.ops.clhost.revert(param="size")
    yield from until(lambda: len(made("rock").data.vertices) == before)

    save(rock.replace("#rock.positions", "#rock.position"))
    yield from until(lambda: "rock.lua, line 29" in drawn["Main"])
    yield from picture("blender_error")
    save(rock + WILD)
    yield from until(lambda: "SIGSEGV" in drawn["Main"])
    save(rock + ENDLESS)
    yield from until(lambda: "Waiting for kernel" in drawn["Main"])
    save(rock.replace('cl.output("rock"', 'cl.output("stone"'))
    yield from until(lambda: made("stone") and "ERROR" not in drawn["Main"])
    bpy.ops.clhost.stop()
    yield from until(lambda: "Hang Timeout" in drawn["Main"])
    bpy.ops.clhost.remove()

    bpy.ops.mesh.primitive_monkey_add()
    monkey = bpy.data.objects["Suzanne"]
    bpy.ops.clhost.add(filepath=os.path.abspath("scripts/bake.lua"))
    yield from until(lambda: "Detailed" in drawn.get("Inputs", "") and "size" in script().params)
    script().inputs["simple"].object = script().inputs["detailed"].object = monkey
    yield from until(lambda: made("simple") and len(made("simple").data.polygons) in (500, 968))
    yield from until(lambda: "Up to date" in drawn["Main"] and made("occlusion").size[0] == 64)
    assert not live.errors_of(script()) and 0.3 < sum(made("occlusion").pixels[:][::4]) / 64**2 < 0.99
    # The depsgraph tells of the move.
    monkey.location.z = 10
    yield from until(lambda: made("simple").data.vertices[0].co.z > 8)
    yield from picture("blender_bake")

    bpy.ops.clhost.add(filepath=os.path.abspath("scripts/fluid.lua"))
    yield from until(lambda: made("picture") and "Clear" in drawn["Main"])
    yield from picture("blender_fluid")
    bpy.ops.clhost.send(command="pause")
    yield from until(lambda: "Paused" in drawn["Main"])

    with bpy.context.temp_override(window=window, area=area):
        bpy.ops.clhost.show_image(output="picture")
    editor = bpy.context.window_manager.windows[1].screen.areas[0]
    assert (editor.type, editor.spaces.active.image) == ("IMAGE_EDITOR", made("picture"))


def on_timer(remaining=steps()):  # noqa: B008
    try:
        next(remaining)
        return 0.02
    except StopIteration:
        print("all steps passed")
    except Exception:  # noqa: BLE001
        traceback.print_exc()
        print(re.findall(r"'draw_string': ('.+?'),", " ".join(drawn.values())))
    # With scripts still running, and without the question about saving.
    bpy.context.preferences.view.use_save_prompt = False
    bpy.ops.wm.quit_blender()


bpy.app.timers.register(on_timer)
