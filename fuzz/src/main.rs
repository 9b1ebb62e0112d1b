//! One libFuzzer binary for all the parsers; `CLHOST_FUZZ` names which. `fuzz/run` builds and runs it.
#![no_main]

use std::sync::LazyLock;

static PARSER: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let name = std::env::var("CLHOST_FUZZ").unwrap_or_default();
    clhost::fuzz::parser(&name).expect("CLHOST_FUZZ must name a parser")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| PARSER(input));
