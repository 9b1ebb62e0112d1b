//! Finding the bound or the choice that a client means, when it cannot spell it as the script does.

use std::path::Path;

use crate::{data::Value, watch::normalize};

/// Whether two numbers are the same to a tool that keeps them as `float`, as most sliders do.
pub(super) fn same_as_floats(a: f64, b: f64) -> bool {
    (a as f32).is_finite() && a as f32 == b as f32
}

/// The choice that `value` stands for. With the script's `folder` the choices are paths, which start from there.
pub(super) fn find_choice<'a>(choices: &'a [Value], value: &Value, folder: Option<&Path>) -> Option<&'a Value> {
    let exact = choices.iter().find(|choice| *choice == value);
    exact.or_else(|| choices.iter().find(|choice| stands_for(value, choice, folder)))
}

fn stands_for(value: &Value, choice: &Value, folder: Option<&Path>) -> bool {
    match (value, choice, folder) {
        (Value::Float(a), Value::Float(b), _) => same_as_floats(*a, *b),
        (Value::List(a), Value::List(b), _) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b || stands_for(a, b, None))
        }
        (Value::Text(a), Value::Text(b), Some(folder)) if !a.is_empty() && !b.is_empty() => {
            let [a, b] = [a, b].map(|path| normalize(&folder.join(path)));
            // A link, or another letter case, may lead to the same file.
            a == b || a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
        }
        _ => false,
    }
}
