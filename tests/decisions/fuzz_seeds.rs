//! A file in `fuzz/seeds/` is for the target that starts its name. Inputs that once crashed are kept there too.

use test_support::fuzz::fuzz;

#[test]
fn no_seed_crashes_its_target() {
    let seeds: Vec<_> = std::fs::read_dir("fuzz/seeds").unwrap().flatten().collect();
    assert!(!seeds.is_empty());
    for seed in seeds {
        let name = seed.file_name().into_string().unwrap();
        let (target, _) = name.split_once('-').unwrap();
        fuzz(target, &std::fs::read(seed.path()).unwrap());
    }
}
