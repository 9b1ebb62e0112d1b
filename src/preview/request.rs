//! What a page can ask of the script.

use std::collections::{BTreeMap, BTreeSet};

use clhost::{Mouse, looking::Look};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "lowercase")]
pub enum Request {
    /// A param, as `--set` takes it. While `dragging`, more values are on their way.
    Set {
        name: String,
        text: String,
        #[serde(default)]
        dragging: bool,
    },
    /// Several params at once, so that the script never runs with only some of them.
    Restore {
        params: BTreeMap<String, String>,
    },
    Unset {
        name: String,
    },
    /// With no name, the script's own settings.
    Preset {
        name: Option<String>,
    },
    #[serde(rename = "save_preset")]
    SavePreset {
        name: String,
    },
    Action {
        name: String,
    },
    Pause {
        paused: bool,
    },
    Step,
    Reset,
    /// For the inspector, or for rewind.
    Look {
        what: Look,
    },
    Mouse(Pointer),
    Keys {
        down: BTreeSet<String>,
    },
}

/// `frame.mouse`.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Pointer {
    x: f64,
    y: f64,
    u: f64,
    v: f64,
    left: bool,
    right: bool,
    inside: bool,
}

impl Pointer {
    /// In the same place, with nobody holding it.
    pub fn let_go(self) -> Self {
        Self { left: false, right: false, inside: false, ..self }
    }
}

impl From<Pointer> for Mouse {
    fn from(Pointer { x, y, u, v, left, right, inside }: Pointer) -> Self {
        let mut mouse = Self::default();
        (mouse.position, mouse.uv, mouse.left, mouse.right, mouse.inside) = ([x, y], [u, v], left, right, inside);
        mouse
    }
}
