//! See `dewar_runtime::math`.

use dewar_runtime::{Cx, Throws, math};

macro_rules! unary {
    ($($name:literal => $function:ident,)*) => {natives!($(
        #[native("java/lang/Math", $name)]
        fn $function(_cx: &mut Cx, value: f64) -> Throws<f64> {
            Ok(value.$function())
        }
    )*);};
}

unary! {
    "sin" => sin,
    "cos" => cos,
    "tan" => tan,
    "log" => ln,
    "exp" => exp,
}

natives!(
    #[native("java/lang/Math", "pow")]
    fn pow(_cx: &mut Cx, base: f64, exponent: f64) -> Throws<f64> {
        Ok(math::pow(base, exponent))
    }
);
