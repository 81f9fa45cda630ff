include!("../shop.rs");

fn main() {
    let (orders, payments) = sources();
    let _ = query! {
        pattern by customer { o: orders -> p: payments } select o.id
    };
}
