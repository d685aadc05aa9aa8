//! When each described resource counts as being in mid-upgrade.

use super::*;

#[test]
fn a_delete_is_refused_only_in_mid_upgrade() {
    let samples = include_str!("../fixtures/rolling-out.yaml");
    for sample in super::examples::documents(samples) {
        let sample = sample.0;
        let text = |field: &str| sample[field].as_str().unwrap();
        let world = World {
            policies: Arc::new(PolicySet::load(&[], &[text("pack").into()]).unwrap()),
            ..World::new()
        };
        let created = object(text("apiVersion"), text("kind"), "it").spec(sample["spec"].clone());
        let with_status = |name: &str| created.clone().with(json!({"status": sample[name]}));
        let denials = world.delete(&with_status("rolling")).denials();
        assert_eq!(denials, ["delete-during-rollout"], "{sample}");
        for calm in [with_status("calm"), created.clone()] {
            assert!(world.delete(&calm).findings.is_empty(), "{calm}");
        }
    }
}
