//! The standard library against NumPy and SciPy. The cases are in `tests/python`.

use crate::{files::peers::agrees, support::lacks_speed_and_threads};

#[test]
fn shapes_axes_and_expressions_agree_with_numpy() {
    agrees("array_calls.py", "numpy, scipy");
}

#[test]
fn transforms_agree_with_numpy() {
    agrees("fft_calls.py", "numpy");
}

#[test]
fn searches_for_what_is_near_agree_with_scipy() {
    agrees("distance_calls.py", "numpy, scipy");
}

#[test]
fn meshes_agree_with_brute_force() {
    agrees("mesh_calls.py", "numpy");
}

#[test]
fn each_idiom_of_coming_from_numpy_gives_what_numpy_does() {
    if !lacks_speed_and_threads() {
        agrees("idioms.py", "numpy, scipy");
    }
}
