"""The add-on in PyPI's Blender, installed from its zip as an extension. No timer runs there, so `wait` stands in."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from conftest import ENDLESS, ROOT, WILD, eventually, save, workers

ECHO = "cl.output('back', cl.input('mesh', { type = 'mesh' }))"
CLOCK = """local kept = cl.keep("kept", function() return { x = 0 } end)
cl.param("speed", 1.0, { live = true })
cl.on_frame(function(frame)
  kept.x = kept.x + (frame.index > 0 and frame.dt * frame.params.speed or 0)
  cl.output("dot", cl.upload("float3", { { kept.x, 0, 0 } }))
end)"""


@pytest.fixture(scope="module")
def _installed(tmp_path_factory):
    os.environ["BLENDER_USER_RESOURCES"] = str(tmp_path_factory.mktemp("blender"))
    global bpy, live
    bpy = pytest.importorskip("bpy")
    bpy.ops.extensions.package_install_files(
        filepath=os.environ["CLHOST_BLENDER_ZIP"], repo="user_default", enable_on_install=True
    )
    live = sys.modules["bl_ext.user_default.clhost_blender.live"]
    yield
    bpy.ops.preferences.addon_disable(module="bl_ext.user_default.clhost_blender")


@pytest.fixture(autouse=True)
def _empty_scene(_installed):
    bpy.ops.wm.read_homefile(use_empty=True)


def script():
    return bpy.context.scene.clhost.scripts[0]


def wait():
    bpy.ops.clhost.wait(timeout=60)


def until(look):
    """Plays the timer's part."""
    return eventually(lambda: live.advance(bpy.context.scene) is None or look())


def add(path, **inputs):
    bpy.ops.clhost.add(filepath=str(path))
    for name, block in inputs.items():
        slot = until(lambda name=name: script().inputs.get(name))
        setattr(slot, "object" if isinstance(block, bpy.types.Object) else "image", block)
    wait()


def made(name):
    slot = script().outputs[name]
    return slot.object or slot.image


def values(elements, name):
    return np.array([getattr(it, name) for it in elements])


def pixels(image):
    return np.array(image.pixels).reshape(image.size[1], image.size[0], 4)


def suzanne(**place):
    bpy.ops.mesh.primitive_monkey_add(**place)
    return bpy.context.object


def in_world(owner):
    return np.array([owner.matrix_world @ vertex.co for vertex in owner.data.vertices])


def test_the_rock_comes_with_its_colours_and_follows_a_slider():
    import clhost

    add(ROOT / "scripts/rock.lua")
    size = script().params["size"]
    looks = size.id_properties_ui("value").as_dict()
    assert (size["value"], looks["min"], looks["max"]) == (112, 8, 512) and "Cells" in looks["description"]
    rock, before = made("rock"), len(made("rock").data.vertices)
    size["value"] = 32
    wait()
    expected = clhost.run(ROOT / "scripts/rock.lua", {"size": 32})["rock"]
    assert made("rock") == rock and len(expected["positions"]) < before and not rock.data.validate()
    np.testing.assert_allclose(in_world(rock), expected["positions"][:, [0, 2, 1]] * [1, -1, 1], atol=1e-6)
    np.testing.assert_allclose(values(rock.data.color_attributes.active_color.data, "color"), expected["colors"])
    corners = values(rock.data.loops, "vertex_index")
    normals = (expected["normals"][:, [0, 2, 1]] * [1, -1, 1])[corners]
    # Before 4.5, Blender stores normals as angles to the faces, and loses those of slivers.
    errors = np.abs(values(rock.data.corner_normals, "vector") - normals)
    assert np.percentile(errors, 100 if bpy.app.version >= (4, 5) else 99) < 1e-3
    assert (values(rock.data.polygons, "normal") * values(rock.data.polygons, "center")).sum(1).mean() > 0.3


def test_suzanne_is_baked_as_her_exported_file_is():
    import clhost

    simple, detailed = suzanne(location=(1, 2, 3)), suzanne(location=(1, 2, 3))
    detailed.modifiers.new("smooth", "SUBSURF").levels = 2
    for owner in simple, detailed:
        bpy.ops.object.select_all(action="DESELECT")
        owner.select_set(True)
        owner.data.shade_smooth()
        bpy.ops.wm.obj_export(
            filepath=f"{owner.name}.obj", export_selected_objects=True, export_triangulated_mesh=False
        )
    add(ROOT / "scripts/bake.lua", simple=simple, detailed=detailed)
    script().params["size"]["value"] = 128
    wait()
    files = {"simple": f"{simple.name}.obj", "detailed": f"{detailed.name}.obj"}
    expected = clhost.run(ROOT / "scripts/bake.lua", {"size": 128}, files)
    occlusion, normals = made("occlusion"), made("normals")
    assert occlusion.colorspace_settings.is_data and normals.colorspace_settings.is_data
    assert np.abs(pixels(occlusion)[::-1, :, 0] - expected["occlusion"]).mean() < 0.02 < expected["occlusion"].std() / 3
    assert np.abs(pixels(normals)[::-1, :, :3] * 2 - 1 - expected["normals"]).mean() < 0.03


@pytest.mark.parametrize("scale", [(1, 2, 3), (-1, 1, 1)])
@pytest.mark.parametrize("is_smooth", [True, False])
def test_a_mesh_comes_back_as_it_went(scale, is_smooth):
    given = suzanne(location=(1, 2, 3), rotation=(0.3, 0.4, 0.5))
    given.scale = scale
    given.data.shade_smooth() if is_smooth else given.data.shade_flat()
    random = np.random.default_rng(2)
    for name, kind, domain in [("wet", "FLOAT", "POINT"), ("tag", "INT", "FACE"), ("edge", "FLOAT", "CORNER")]:
        data = given.data.attributes.new(name, kind, domain).data
        data.foreach_set("value", random.integers(0, 3, len(data)).tolist())
    given.data.uv_layers.new(name="light")
    add(save(ECHO), mesh=given)
    # Written a second time, into the same mesh.
    given.location.x = 2
    wait()
    back = made("back")
    assert not back.data.validate()
    assert [name for name in back.data.attributes.keys() if name.startswith("light")] == ["light"]  # noqa: SIM118

    def corners(owner):
        """Each triangle's corners with all their values, in an order that does not depend on the mesh's."""
        mesh, rows = owner.data, []
        normal_matrix = owner.matrix_world.to_3x3().inverted().transposed()
        for triangle in mesh.loop_triangles:
            for corner in triangle.loops:
                vertex, edge = mesh.loops[corner].vertex_index, mesh.attributes["edge"]
                normal = (normal_matrix @ mesh.corner_normals[corner].vector).normalized()
                own = [mesh.attributes["wet"].data[vertex], mesh.attributes["tag"].data[triangle.polygon_index]]
                own.append(edge.data[corner if edge.domain == "CORNER" else vertex])
                place = owner.matrix_world @ mesh.vertices[vertex].co
                rows.append([*place, *mesh.uv_layers[0].data[corner].uv, *normal, *(it.value for it in own)])
        return np.array(rows)

    ours, theirs = corners(back), corners(given)
    assert len(ours) == len(theirs)
    assert max(np.abs(ours - row).max(1).min() for row in theirs) < (1e-3 if bpy.app.version >= (4, 5) else 1e-2)
    if scale[0] > 0:
        assert [it.vertices[:] for it in back.data.polygons] == [it.vertices[:] for it in given.data.polygons]
    else:
        centre = in_world(back).mean(0)
        assert ((values(back.data.polygons, "center") - centre) * values(back.data.polygons, "normal")).sum() > 0


def test_the_script_sees_each_kind_of_edit_and_does_not_run_for_none():
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=3, y_subdivisions=3)
    given = bpy.context.object
    given.data.shade_smooth()
    add(save(ECHO), mesh=given)

    def version():
        """Checks the corners of the script's triangles against Blender's."""
        given.data.update()
        wait()
        outputs, mesh = live.session_of(script()).host.outputs, given.data
        seen, corners = outputs["back"], values(mesh.loop_triangles, "loops")
        corners = corners[:, ::-1] if given.scale.x < 0 else corners
        places = in_world(given)[values(mesh.loops, "vertex_index")[corners]]
        np.testing.assert_allclose(seen["positions"][seen["triangles"]], places[..., [0, 2, 1]] * [1, 1, -1], atol=1e-6)
        uvs = values(mesh.uv_layers[0].data, "uv")
        np.testing.assert_allclose(seen["uvs"][seen["triangles"]], uvs[corners] * [1, -1] + [0, 1], atol=1e-6)
        if given.scale.x > 0:
            assert np.array_equal(values(made("back").data.uv_layers[0].data, "uv"), uvs)
        return outputs.info("back").version, len(seen["positions"])

    first, diagonals = version(), values(given.data.loop_triangles, "loops")
    assert version() == first
    # A dent in a quad, which then has to be cut the other way.
    given.data.vertices[1].co = (-0.8, -0.6, 0)
    assert version()[1] == first[1] and not np.array_equal(values(given.data.loop_triangles, "loops"), diagonals)
    given.data.uv_layers[0].data[2].uv.x += 0.1
    assert version()[1] == first[1] + 1
    given.scale.x = -1
    assert version()[1] == first[1] + 1


def test_rows_become_attributes_of_a_copy_which_follows_the_object():
    given = suzanne()
    own = in_world(given)
    add(
        save("""local array, mesh = require "cl.array", cl.input("mesh", { type = "mesh" })
        cl.output("height", array.map("p.y", { p = mesh.positions }, { type = "float" }))
        cl.output("positions", array.map("p * 2", { p = mesh.positions }))
        cl.output("count", 3)"""),
        mesh=given,
    )
    given.location.z = 5
    wait()
    copy = made("mesh with results")
    np.testing.assert_allclose(in_world(copy), (own + [0, 0, 5]) * 2, atol=1e-5)
    np.testing.assert_allclose(values(copy.data.attributes["height"].data, "value"), own[:, 2] + 5, atol=1e-5)
    assert len(copy.data.polygons) == len(given.data.polygons) and "height" not in given.data.attributes
    assert live.session_of(script()).summaries["count"] == "3"
    script().inputs["mesh"].object = copy
    with pytest.raises(RuntimeError, match="own output"):
        wait()


@pytest.mark.parametrize("bits", [8, 16])
def test_an_image_goes_in_as_its_file_and_comes_back_the_same_way_up(bits):
    import clhost

    photo = np.random.default_rng(3).random((4, 6, 3), np.float32)
    saving = f"cl.save('photo.png', cl.input 'photo', {{ bits = {bits} }})"
    clhost.run(save(saving, "saving.lua"), inputs={"photo": photo})
    image = bpy.data.images.load(str(Path("photo.png").absolute()))
    add(
        save("""local photo = cl.input("photo", { type = "float4" })
        cl.output("corner", photo:get(0))
        cl.output("color", photo)
        cl.output("linear", cl.input("photo", { srgb = true }), { srgb = true })
        cl.output("bytes", cl.input("photo", { type = "uchar4" }))
        cl.output("height", require("cl.array").map("10 * p.x", { p = photo }, { type = "float" }), { range = { 0, 10 } })"""),
        photo=image,
    )
    np.testing.assert_allclose(live.session_of(script()).host.outputs["corner"][:3], photo[0, 0], atol=0.003)
    np.testing.assert_allclose(pixels(made("height"))[::-1, :, 0], photo[..., 0], atol=0.003)
    assert made("height").colorspace_settings.is_data
    # What Blender shows, and so its colour management, has to come to the photograph.
    bpy.context.scene.view_settings.view_transform, bpy.context.scene.render.dither_intensity = "Standard", 0
    for name in "color", "linear", "bytes":
        made(name).save_render(os.path.abspath(f"{name}.png"))
        np.testing.assert_allclose(np.asarray(Image.open(f"{name}.png"))[..., :3] / 255, photo, atol=0.006)

    node = bpy.data.node_groups.new("paint", "ShaderNodeTree").nodes.new("ShaderNodeTexImage")
    node.image, script().outputs["color"].color_space = made("color"), "data"
    wait()
    assert node.image == made("color") and node.image.name == "main color"
    np.testing.assert_allclose(pixels(node.image)[::-1, :, :3], photo, atol=0.003)


@pytest.mark.parametrize("given", ["'auto'", "{ { -8, 8 }, { 0, 9 }, { 1, 2 }, { 0, 4 } }"])
def test_an_image_has_the_range_that_its_file_would(given):
    import clhost

    path = save(f"""local picture = cl.upload("float4", {{ {{ -2, 6, 1.5, 1 }}, {{ 3, 0, 1, 0.5 }} }}, {{ shape = {{ 2, 1 }} }})
    cl.output("picture", picture, {{ format = "png", range = {given} }})""")
    clhost.run(path).save("out")
    add(path)
    script().outputs["picture"].color_space = "data"
    wait()
    np.testing.assert_allclose(pixels(made("picture")), np.asarray(Image.open("out/picture.png")) / 255, atol=0.003)


def dot(x):
    return f"cl.output('dot', cl.upload('float3', {{ {{ {x}, 0, 0 }} }}))\n"


def dot_x():
    return made("dot").data.vertices[0].co.x


def test_it_lives_through_mistakes_and_takes_the_mended_script(on_a_cpu):
    add(save(dot(1)))
    session = live.session_of(script())
    save(dot(2) + "error 'typo'")
    until(lambda: session.state.error)
    assert (session.state.error.line, dot_x()) == (2, 1)
    bpy.ops.clhost.show_error()
    assert bpy.data.texts["main.lua"].current_line.body == "error 'typo'"
    save(dot(2) + WILD)
    until(lambda: "kernel 'wild'" in str(session.state.error))
    save(dot(2) + ENDLESS)
    until(lambda: session.state.activity == "stalled")
    assert "kernel 'endless'" in session.state.detail and dot_x() == 1
    save(dot(3))
    until(lambda: dot_x() == 3)
    assert live.errors_of(script()) == []

    save("cl.output('bad', { positions = cl.buffer('float3', 3), triangles = cl.upload('uint3', { { 0, 1, 7 } }) })")
    assert "triangle 0 has the vertex 7" in until(lambda: live.errors_of(script()))[0]
    save(ENDLESS)
    until(lambda: "hanging" in session.log)
    bpy.ops.clhost.stop()
    eventually(lambda: not workers())


PARAMS = """io.open("ran", "w"):close()
local p = cl.param
cl.output("got", { p("count", 3, { min = 0, max = 9 }), p("gain", 0.1), p("on", false), p("label", "a"),
  p("at", { 0, 1 }), p("tint", "#ff0000", { type = "color" }), p("side", "up", { choices = { "up", "down" } }),
  p("file", "", { type = "path" }), p("seed", 1 << 40), cl.input("mesh", { type = "mesh", default = print }) ~= nil })
cl.output("picture", cl.upload("float", { 0.25, 0.5, 3, -1 }, { shape = { 2, 2 } }))
cl.output("color", cl.upload("float4", { { 0.1, 0.5, 3, 0.5 }, { 1, 0, 0, 0 } }, { shape = { 2, 1 } }))
cl.output("bytes", cl.upload("uchar4", { { 1, 50, 200, 99 }, { 255, 0, 0, 0 } }, { shape = { 2, 1 } }))
""" + dot("p('count', 3, { min = 0, max = 9 })")


def got():
    return live.session_of(script()).host.outputs["got"]


def test_settings_come_back_from_a_file_which_runs_nothing_by_itself():
    add(save(PARAMS), mesh=suzanne())
    params = script().params
    params["count"]["value"], params["gain"]["value"], params["on"].flag, params["label"].text = 7, 0.3, True, "größe"
    params["at"]["value"][1], params["tint"]["value"][2], params["side"].choice = 2.5, 0.5, '"down"'
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("scene.blend").absolute()))
    params["file"].path = "//maps/a.png"
    expected = [7, 0.3, True, "größe", [0, 2.5], [1, 0, 0.5], "down", str(Path("maps/a.png").absolute()), 1 << 40, True]
    wait()
    assert got() == expected
    bpy.ops.wm.save_mainfile()

    bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath)
    eventually(lambda: not workers())
    Path("ran").unlink()
    bpy.context.scene.frame_set(5)
    wait()
    assert not Path("ran").exists() and not workers()
    assert dot_x() == 7 and pixels(made("picture"))[..., 0].tolist() == [[3, -1], [0.25, 0.5]]
    before = [it.name for it in (*bpy.data.objects, *bpy.data.images)]
    bpy.ops.clhost.run()
    wait()
    assert got() == expected and [it.name for it in (*bpy.data.objects, *bpy.data.images)] == before

    bpy.context.scene.clhost.format = 2
    with pytest.raises(RuntimeError, match="format 2, from a newer clhost"):
        bpy.ops.clhost.run()


def test_settings_survive_undo_edits_and_presets():
    add(save(PARAMS))
    for count in 5, 6:
        script().params["count"]["value"] = count
        wait()
        bpy.ops.ed.undo_push(message="count")
    bpy.ops.ed.undo()
    wait()
    assert got()[0] == dot_x() == 5 and len(bpy.data.images) == 3

    save(PARAMS.replace('"gain", 0.1', '"gain", 0.2').replace(", 3, {", ", 4, {"))
    until(lambda: got()[1] == 0.2)
    wait()
    assert (got()[0], script().params["gain"]["value"]) == (5, 0.2)
    bpy.ops.clhost.save_preset(preset="five")
    with pytest.raises(RuntimeError, match="already"):
        bpy.ops.clhost.save_preset(preset="five")
    bpy.ops.clhost.revert(param="count")
    script().params["on"].flag = True
    wait()
    assert got()[:3] == [4, 0.2, True]
    bpy.ops.clhost.apply_preset(preset="five")
    wait()
    assert got()[:3] == [5, 0.2, False]
    save("[params]\ncount = 50", "presets/wrong.toml")
    with pytest.raises(RuntimeError, match="above the most allowed"):
        bpy.ops.clhost.apply_preset(preset="wrong")

    save(dot(1))
    until(lambda: script().params["count"].place < 0)
    save(PARAMS)
    until(lambda: dot_x() == 5)


def test_the_users_own_data_is_never_overwritten():
    namesake, own_image = suzanne(), bpy.data.images.new("main picture", 2, 2)
    namesake.name = namesake.data.name = "main dot"
    add(save(PARAMS))
    assert made("dot") != namesake and made("picture") != own_image and len(namesake.data.vertices) == 507

    first, painted = made("dot"), made("picture")
    first.location.y = 4
    first.modifiers.new("more", "ARRAY")
    script().params["count"]["value"] = 4
    wait()
    assert made("dot") == first and dot_x() == 4

    bpy.context.view_layer.objects.active = first
    bpy.ops.object.mode_set(mode="EDIT")
    script().params["count"]["value"] = 5
    wait()
    bpy.ops.object.mode_set(mode="OBJECT")
    assert dot_x() == 4
    first.data.vertices[0].co.z, painted.pixels[0] = 1, 0.75
    script().params["count"]["value"] = 6
    wait()
    assert (first.data.vertices[0].co[:], painted.pixels[0]) == ((4, 0, 1), 0.75)
    assert (dot_x(), made("picture").pixels[0]) == (6, 3)


def test_it_follows_the_timeline_and_a_render():
    scene = bpy.context.scene
    scene.render.fps = 10
    bpy.ops.clhost.add(filepath=str(save(CLOCK)))
    script().follows_timeline = True
    for frame in 1, 11, 12, 4:
        scene.frame_set(frame)
        wait()
        assert dot_x() == pytest.approx((frame - 1) / 10)
    save(CLOCK + " print 'edited'")
    until(lambda: "edited" in live.session_of(script()).log)
    scene.frame_set(5)
    wait()
    assert dot_x() == pytest.approx(0.4)

    speed = script().params["speed"]
    for frame, speed["value"] in [(1, 0.0), (2, 10.0), (3, 20.0)]:
        speed.keyframe_insert('["value"]', frame=frame)
    seen = []

    def note(*_):
        seen.append(dot_x())

    scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    scene.render.engine, scene.render.filepath, scene.frame_end = "CYCLES", str(Path("frame").absolute()), 3
    scene.render.resolution_x, scene.render.resolution_y, scene.cycles.samples, scene.cycles.use_denoising = (
        4,
        4,
        1,
        False,
    )
    bpy.app.handlers.render_post.append(note)
    bpy.ops.render.render(animation=True)
    bpy.app.handlers.render_post.remove(note)
    assert seen == pytest.approx([0, 1, 3])
