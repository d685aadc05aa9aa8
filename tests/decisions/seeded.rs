//! Which inputs a property is put to. They are the same in every run, unless the environment asks for others.

use proptest::test_runner::{Config, RngSeed};

/// One round is quick enough to follow every edit. `.ci/run` sets `PROPERTY_ROUNDS` for more.
pub fn config(inputs_in_a_round: u32) -> Config {
    Config {
        cases: inputs_in_a_round * number_in("PROPERTY_ROUNDS"),
        rng_seed: RngSeed::Fixed(number_in("PROPERTY_SEED").into()),
        failure_persistence: None,
        ..Config::default()
    }
}

fn number_in(variable: &str) -> u32 {
    std::env::var(variable).map_or(1, |text| text.parse().expect(variable))
}
