include!("../shop.rs");

fn main() {
    let totals = vec![99.5];
    let _ = query! {
        totals as total where *total > 100.0
    };
}
