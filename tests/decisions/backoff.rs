//! How long a simulated controller waits after the API server refuses its pods, in milliseconds.

use keelhold::internals::simulation::Backoff;

#[test]
fn the_delay_doubles_up_to_a_limit() {
    let mut backoff = Backoff::after_refusal(0);
    assert_eq!(backoff.wait(16_000), 20_475 - 16_000);
    assert_eq!(backoff.wait(20_475), 0);
    assert_eq!(backoff.wait(20_476), 20_479);
    assert!(backoff.wait(i64::MAX - 1) <= 1_000_000);
}

#[test]
fn a_change_brings_an_attempt_and_lengthens_the_delay_after_the_next() {
    let mut backoff = Backoff::after_refusal(0);
    backoff.hear_of_change(11_000, 2, false);
    assert_eq!(backoff.wait(11_000), 0);
    assert_eq!(backoff.wait(12_000), 20_475 - 12_000);
    assert_eq!(backoff.wait(21_000), 20_475 + 81_920 - 21_000);
}
