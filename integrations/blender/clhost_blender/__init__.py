"""clhost in Blender: a script's params become a panel, and its outputs become meshes and images.

| Module                   | Its job                                                                  |
|--------------------------|--------------------------------------------------------------------------|
| `settings`, `params`     | What the .blend stores.                                                  |
| `mesh_in`, `images`      | Objects and images as inputs; and pictures as images.                    |
| `mesh_out`               | Records as meshes.                                                       |
| `inputs`, `results`      | Which inputs have changed; and what each output becomes, and where.      |
| `session`                | One running script, which is kept in step with the settings.             |
| `live`                   | The sessions, and the timer and handlers that drive them.                |
| `operators`, `panel`     | The interface.                                                           |

Undo replaces all of Blender's data, so nothing here holds on to any of it from one call to the next.
"""

import sys
import tempfile
import zipfile
from pathlib import Path

import bpy

bl_info = {
    "name": "clhost",
    "description": "Live meshes and textures from OpenCL scripts",
    "blender": (3, 4, 0),
    "location": "3D Viewport > Sidebar > clhost",
    "category": "Object",
}


def _install_wheel() -> None:
    """Blender installs an extension's wheel itself. An old-style add-on unpacks it, once."""
    here = Path(__file__).parent
    wheel, site = next(here.glob("wheels/*.whl"), None), here / "site"
    if wheel is None or __name__.startswith("bl_ext."):
        return
    if not site.is_dir():
        with tempfile.TemporaryDirectory(dir=here) as scratch, zipfile.ZipFile(wheel) as archive:
            archive.extractall(Path(scratch, "site"))
            Path(scratch, "site").rename(site)
    if str(site) not in sys.path:
        sys.path.insert(0, str(site))


def register() -> None:
    _install_wheel()
    from . import live, operators, panel, settings

    for each in (*settings.CLASSES, *operators.CLASSES, *panel.CLASSES):
        bpy.utils.register_class(each)
    bpy.types.Scene.clhost = bpy.props.PointerProperty(type=settings.SceneSettings)
    live.register()


def unregister() -> None:
    from . import live, operators, panel, settings

    live.unregister()
    del bpy.types.Scene.clhost
    for each in reversed((*settings.CLASSES, *operators.CLASSES, *panel.CLASSES)):
        bpy.utils.unregister_class(each)
