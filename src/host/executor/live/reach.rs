//! Which changes a version can take up without running again.

use crate::{host::protocol::Reach, lua::Declared, watch::Sources};

pub fn of(declared: &Declared, sources: &Sources) -> Reach {
    let schema = declared.schema();
    let texts: Vec<_> = sources.values().map(|text| String::from_utf8_lossy(text)).collect();
    // Running again is always right, so a live param that no frame reads is treated as any other.
    let is_read =
        |name: &String| declared.has_asked_later_for(name) || texts.iter().any(|text| may_read_from_frame(text, name));
    let live = schema.params.into_iter().filter(|param| param.live && schema.has_frames).map(|param| param.name);
    Reach { live_params: live.filter(is_read).collect(), top_level_inputs: declared.inputs_at_top_level() }
}

/// Whether a source has `params` followed by anything but a dot and another param's name.
fn may_read_from_frame(text: &str, name: &str) -> bool {
    text.split("params").skip(1).any(|rest| {
        let Some(rest) = rest.strip_prefix('.') else { return true };
        let field = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        field == name || field.is_empty() || name.contains("params")
    })
}

#[test]
fn only_a_plain_mention_of_another_param_is_no_reading() {
    for text in ["frame.params.gain", "local p = frame.params", "frame.params[name]", "f.params. gain", "f['params']"] {
        assert!(may_read_from_frame(text, "gain"), "{text}");
    }
    for text in ["frame.params.gain2 + frame.params.bias", "cl.param('gain', 1, { live = true })"] {
        assert!(!may_read_from_frame(text, "gain"), "{text}");
    }
}
