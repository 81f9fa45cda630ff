include!("../shop.rs");

fn main() {
    let (orders, payments) = sources();
    let _ = query! {
        orders and payments on customer select orders.id
    };
}
