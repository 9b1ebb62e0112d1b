"""Meshes between Blender and clhost, and bake.lua beside Cycles. `make cycles` runs it, with the binary's path."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import bpy
import numpy as np

CLHOST, SCRIPTS = Path(sys.argv[1]).resolve(), Path(__file__).resolve().parents[2] / "scripts"
SIZE, REACH, DISTANCE = 256, 0.04, 0.25


def clhost(*arguments):
    subprocess.run([CLHOST, *map(str, arguments)], check=True)


def select(*objects):
    """The last becomes the active one."""
    bpy.ops.object.select_all(action="DESELECT")
    for each in objects:
        each.select_set(True)
    bpy.context.view_layer.objects.active = objects[-1]


def corners_of(objects):
    """In the world, with y up as in the files."""
    found = []
    for each in objects:
        each.data.calc_loop_triangles()
        points = np.array([each.matrix_world @ vertex.co for vertex in each.data.vertices])
        found.append(points[[list(triangle.vertices) for triangle in each.data.loop_triangles]])
    return np.concatenate(found)[..., [0, 2, 1]] * [1, 1, -1]


def measures(corners):
    """The count, the area, the volume and the moments of that, which no order of triangles changes."""
    a, b, c = np.moveaxis(corners.astype(float), 1, 0)
    volumes = (a * np.cross(b, c)).sum(1) / 6
    return [len(a), np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2, volumes.sum(), *volumes @ (a + b + c) / 4]


def corners_in(name):
    Path("copy.lua").write_text(f"cl.save('copy.npz', cl.load '{name}')")
    clhost("copy.lua")
    with np.load("copy.npz") as mesh:
        return mesh["positions"][mesh["triangles"]]


def blender_reads_what_clhost_writes():
    clhost(SCRIPTS / "rock.lua", "--set", "size=48", "--out", ".")
    Path("others.lua").write_text("cl.save('rock', cl.load 'rock.glb', { format = { 'obj', 'ply', 'stl' } })")
    clhost("others.lua")
    y_up, wm = {"forward_axis": "NEGATIVE_Z", "up_axis": "Y"}, bpy.ops.wm
    readers = {"glb": bpy.ops.import_scene.gltf, "obj": wm.obj_import, "ply": wm.ply_import, "stl": wm.stl_import}
    shades = []
    for kind, read in readers.items():
        bpy.ops.wm.read_factory_settings(use_empty=True)
        read(filepath=f"rock.{kind}", **({} if kind == "glb" else y_up))
        np.testing.assert_allclose(measures(corners_of(bpy.data.objects)), measures(corners_in("rock.glb")), atol=1e-5)
        for colors in bpy.data.meshes[0].color_attributes:
            shades.append(np.mean([element.color for element in colors.data], axis=0))
    np.testing.assert_allclose(shades, [shades[0]] * 3, atol=0.003)
    print("Blender imports the rock from", ", ".join(readers))


def clhost_reads_what_blender_writes():
    """Concave letters, and a mirrored child of a turned parent that shares its mesh."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.object.text_add(location=(1, 2, 3), rotation=(0.3, 0.4, 0.5))
    parent = bpy.context.object
    parent.data.body, parent.data.extrude = "SEZ", 0.1
    bpy.ops.object.convert(target="MESH")
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.mesh.remove_doubles()
    bpy.ops.mesh.dissolve_limited(angle_limit=0.001)
    bpy.ops.object.mode_set(mode="OBJECT")
    assert max(len(polygon.vertices) for polygon in parent.data.polygons) > 20
    child = bpy.data.objects.new("child", parent.data)
    bpy.context.collection.objects.link(child)
    child.parent, child.location, child.scale = parent, (0, 1, 0), (-1, 2, 1)
    bpy.context.view_layer.update()
    expected = measures(np.concatenate([corners_of([parent]), corners_of([child])[:, ::-1]]))
    bpy.ops.export_scene.gltf(filepath="letters.glb")
    bpy.ops.export_scene.gltf(filepath=os.path.abspath("letters.gltf"), export_format="GLTF_SEPARATE")
    bpy.ops.wm.obj_export(filepath="letters.obj")
    for kind in ["glb", "gltf", "obj"]:
        np.testing.assert_allclose(measures(corners_in(f"letters.{kind}")), expected, atol=1e-4)
    for kind, write in {"ply": bpy.ops.wm.ply_export, "stl": bpy.ops.wm.stl_export}.items():
        for is_text in [False, True]:
            write(filepath=f"letters.{kind}", ascii_format=is_text)
            np.testing.assert_allclose(measures(corners_in(f"letters.{kind}"))[:2], expected[:2], atol=1e-4)
    print("clhost reads Blender's glb, gltf, obj, ply and stl")


def monkey(name, levels):
    bpy.ops.mesh.primitive_monkey_add(calc_uvs=True)
    made = bpy.context.object
    made.name, made.modifiers.new("smooth", "SUBSURF").levels = name, levels
    if levels > 1:
        bumps = made.modifiers.new("bumps", "DISPLACE")
        bumps.texture, bumps.strength = bpy.data.textures.new("bumps", "CLOUDS"), 0.06
        bumps.texture.noise_scale, bumps.texture.noise_depth = 0.12, 0
    made.modifiers.new("triangles", "TRIANGULATE")
    bpy.ops.object.convert(target="MESH")
    bpy.ops.object.shade_smooth()
    bpy.ops.export_scene.gltf(filepath=f"{name}.glb", use_selection=True)
    return made


def pixels(image):
    return np.array(image.pixels).reshape(SIZE, SIZE, 4)


def bake_agrees_with_cycles():
    bpy.ops.wm.read_factory_settings(use_empty=True)
    detailed, simple, scene = monkey("detailed", 4), monkey("simple", 1), bpy.context.scene
    settings = [f"--set={name}={value}" for name, value in {"size": SIZE, "reach": REACH, "distance": DISTANCE}.items()]
    clhost(SCRIPTS / "bake.lua", "--input=detailed=detailed.glb", "--input=simple=simple.glb", *settings, "--out=.")
    diagonal = detailed.dimensions.length
    scene.render.engine, scene.cycles.samples, scene.world = "CYCLES", 64, bpy.data.worlds.new("world")
    scene.world.light_settings.distance = DISTANCE * diagonal
    # Cycles would count the simple mesh as an obstacle too.
    simple.visible_shadow = simple.visible_diffuse = False
    material = bpy.data.materials.new("baked")
    simple.data.materials.append(material)
    nodes, links = material.node_tree.nodes, material.node_tree.links
    target = nodes.new("ShaderNodeTexImage")

    def bake(kind, *objects, **options):
        target.image = bpy.data.images.new(kind, SIZE, SIZE, alpha=True, float_buffer=True, is_data=True)
        nodes.active = target
        select(*objects)
        cage = {"cage_extrusion": REACH * diagonal, "max_ray_distance": 2 * REACH * diagonal}
        bpy.ops.object.bake(type=kind, use_selected_to_active=len(objects) > 1, margin=0, **cage, **options)
        return pixels(target.image)

    def ours(name):
        image = bpy.data.images.load(str(Path(name).resolve()))
        image.colorspace_settings.name = "Non-Color"
        return image

    def degrees(a, b):
        a, b = (2 * each[covered][:, :3] - 1 for each in (a, b))
        cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
        return np.degrees(np.arccos(np.clip(cosines, -1, 1)))

    # Outside the islands, the alpha of a bake is not reliable.
    nodes["Principled BSDF"].inputs["Emission Strength"].default_value = 1
    covered = bake("EMIT", simple)[..., 0] == 1
    nodes["Principled BSDF"].inputs["Emission Strength"].default_value = 0
    occlusion = bake("AO", detailed, simple)
    error = np.abs(occlusion - pixels(ours("occlusion.png")))[covered][:, 0].mean()
    print(f"occlusion differs by {error:.4f} on average, over {covered.sum()} texels")
    assert error < 0.03 and covered.mean() > 0.3 and occlusion[covered][:, 0].std() > 0.1

    # Cycles shades the simple mesh with clhost's map, and that has to give the detailed mesh's own normals.
    scene.cycles.samples = 1
    wanted, plain = (
        bake("NORMAL", detailed, simple, normal_space="OBJECT"),
        bake("NORMAL", simple, normal_space="OBJECT"),
    )
    source, decoder = nodes.new("ShaderNodeTexImage"), nodes.new("ShaderNodeNormalMap")
    source.image, source.interpolation = ours("normals.png"), "Closest"
    links.new(source.outputs["Color"], decoder.inputs["Color"])
    links.new(decoder.outputs["Normal"], nodes["Principled BSDF"].inputs["Normal"])
    mapped, unmapped = degrees(bake("NORMAL", simple, normal_space="OBJECT"), wanted), degrees(plain, wanted)
    print(
        f"normals differ by a median of {np.median(mapped):.2f}° with the map, and {np.median(unmapped):.2f}° without"
    )
    print(f"and by a mean of {mapped.mean():.2f}° and {unmapped.mean():.2f}°")
    assert np.median(mapped) < 1 and mapped.mean() < unmapped.mean() / 5


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    blender_reads_what_clhost_writes()
    clhost_reads_what_blender_writes()
    bake_agrees_with_cycles()
    os.chdir(SCRIPTS)
