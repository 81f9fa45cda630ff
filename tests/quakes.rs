//! The README's example, on the real earthquakes.

#[path = "../examples/quakes/catalog.rs"]
mod catalog;
#[path = "../examples/quakes/replay.rs"]
mod replay;
#[path = "../examples/quakes/world.rs"]
mod world;

use std::cell::RefCell;

fn story(adaptive: bool) -> Vec<(String, String)> {
    let (quakes, told) = (catalog::read(catalog::BUNDLED).unwrap(), RefCell::new(Vec::new()));
    replay::run(&quakes, adaptive, |_, topic, text| told.borrow_mut().push((topic.into(), text)))
        .unwrap();
    told.into_inner()
}

fn about(story: &[(String, String)], topic: &str) -> Vec<String> {
    story.iter().filter(|line| line.0 == topic).map(|line| line.1.clone()).collect()
}

#[test]
fn adaptation_restores_the_demand_and_changes_no_alert() {
    let (adaptive, fixed) = (story(true), story(false));
    let alerts = about(&adaptive, "ALERT");
    assert_eq!(alerts, about(&fixed, "ALERT"));
    let is_hualien =
        |it: &String| it.starts_with("M6.4") && it.contains("Hualian") && it.ends_with("M6.1");
    assert!(alerts.iter().any(is_hualien), "{alerts:?}");

    assert_eq!([about(&adaptive, "violated").len(), about(&adaptive, "restored").len()], [2, 2]);
    assert_eq!(about(&adaptive, "adapting").len(), 2);
    assert!(about(&fixed, "moved").is_empty() && about(&fixed, "restored").is_empty());
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let refusal = |text: &str| format!("{:#}", catalog::read(text.as_bytes()).unwrap_err());
    let header = "time_ms,net,type,mag,lat,lon,place\n";
    assert!(refusal("time_ms,net\n1,ak\n").contains("`type`"));
    assert!(refusal(&format!("{header}1,ak,earthquake,big,5,0,here\n")).contains("`mag`"));
    assert!(refusal(header).contains("no earthquakes"));
    assert!(
        refusal(&format!("{header}1,ak,earthquake,2,95,0,here\n")).contains("line 2: latitude 95")
    );
}
