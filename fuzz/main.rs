//! Gives libFuzzer's input to the target that `FUZZ_TARGET` names. `fuzz/run` builds and runs it.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<String> =
    LazyLock::new(|| std::env::var("FUZZ_TARGET").unwrap_or_default());

libfuzzer_sys::fuzz_target!(
    // libFuzzer's hook aborts even on a panic that the product catches, as it does around CEL. One that escapes still aborts.
    init: drop(std::panic::take_hook()),
    |input: &[u8]| test_support::fuzz::fuzz(&TARGET, input)
);
