include!("../shop.rs");

fn main() {
    let (orders, payments) = sources();
    let _ = query! {
        pattern within 15min skip to first q { o: orders -> p: payments } select o.id
    };
}
