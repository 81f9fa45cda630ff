include!("../shop.rs");

fn main() {
    let (orders, payments) = sources();
    let _ = query! {
        (orders as o window 1min sliding) join (payments as p window 1min sliding)
        on o.id == p.customer select o.id
    };
}
