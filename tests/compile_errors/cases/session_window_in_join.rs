include!("../shop.rs");

fn main() {
    let (orders, payments) = sources();
    let _ = query! {
        (orders window 1min session) join (payments window 1min sliding) on customer
        select orders.id
    };
}
