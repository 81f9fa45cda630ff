include!("../shop.rs");

fn main() {
    let (orders, _) = sources();
    let _ = query! {
        orders demand latency < 50ms when proximity within 10s
    };
}
