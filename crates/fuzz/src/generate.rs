//! Makes a case from a seed, by expanding the templates of `expressions` and `statements`.
//!
//! Every local is declared at the top of its method, and only a loop writes its own counter. So any statement is valid
//! anywhere, and every loop ends. In a template, these stand for something that is chosen:
//!
//! | Text | Stands for |
//! |---|---|
//! | `<i>` `<l>` `<f>` `<d>` `<z>` | an `int`, `long`, `float`, `double` or `boolean` expression |
//! | `<b>` `<s>` `<o>` `<t>` `<a>` | a `Box`, `Shape`, `Object`, `String` or `int[]` expression |
//! | `<x>` | an index that is mostly within an array |
//! | `<c>` `<n>` | an `int` constant; a loop's bound |
//! | `<k>` | the counter of the loop that the template is, or else of one that it is in |
//! | `<e>` | a number that no enclosing statement has |
//! | `<h>` | the name of a method that was generated before this one |
//! | `<B>` `<L>` | a block; a loop's block |
//! | `«p¦q»` | one of several texts |

use crate::tree::Node;
use crate::{expressions, statements};

/// A template, and how often it is chosen relative to others.
pub(crate) type Choice = (u32, &'static str);

const MOST_LOOPS: usize = 3;

/// The parameters that every generated method has.
const PARAMETERS: &str = "In in, int i0, long l0, Box b0";

const LOCALS: &str = "int i1 = in.i, i2 = in.j, i3 = <c>, k0 = 0, k1 = 0, k2 = 0;
long l1 = in.l; float f0 = in.f; double d0 = in.d; boolean z0 = in.z;
Box b1 = «new Box(i0, l0)¦new Box(i0, l0)¦in.box¦b0»; Shape s0 = «in.shape¦in.shape¦new Square(i0)»; Object o0 = «in.object¦b1¦s0»;
String t0 = in.text; int[] a0 = in.ints, a1 = «in.more¦in.more¦a0¦new int[In.LENGTH]»; IntUnaryOperator op = in.op;
";

/// What a method's result may depend on. The rest is dead, as much is in real code.
const OUTPUTS: [&str; 12] = [
    "i0",
    "i1",
    "i2",
    "i3",
    "l0",
    "l1",
    "Float.floatToIntBits(f0)",
    "Double.doubleToLongBits(d0)",
    "(z0 ? 1 : 0)",
    "(b1 == null ? 0 : b1.i + b1.l)",
    "t0.hashCode()",
    "In.hash(o0)",
];

struct Generator {
    random: fastrand::Rng,
    /// How many loops the text is in.
    loops: usize,
    /// How many statements the method may still get.
    budget: usize,
    /// How many methods there are to call.
    helpers: usize,
    /// Each case leaves out some templates, so that it has more of the others.
    taste: u64,
    expansions: usize,
}

impl Generator {
    fn choose(&mut self, choices: &[Choice]) -> &'static str {
        let is_possible = |template: &str| {
            let (is_loop, calls) = (template.contains("<L>"), template.contains("<h>"));
            !(is_loop && self.loops == MOST_LOOPS || calls && (self.helpers == 0 || self.loops > 0))
                && (self.loops > 0
                    || !template.contains("break") && !template.contains("continue")
                    || template.contains("switch"))
        };
        let weight = |(number, &(weight, template)): (usize, &Choice)| match is_possible(template) {
            true if self.taste.rotate_left(number as u32 + choices.len() as u32) & 1 == 0 => weight,
            true => 8 * weight,
            false => 0,
        };
        let weights = Vec::from_iter(choices.iter().enumerate().map(weight));
        let mut left = self.random.u32(..weights.iter().sum::<u32>());
        choices[weights
            .iter()
            .position(|&weight| left.checked_sub(weight).inspect(|&rest| left = rest).is_none())
            .unwrap_or(0)]
        .1
    }

    /// Settles the `«p¦q»` of a template.
    fn vary(&mut self, template: &str) -> String {
        let mut parts = template.split(['«', '»']);
        let mut text = parts.next().unwrap_or_default().to_owned();
        while let (Some(options), Some(after)) = (parts.next(), parts.next()) {
            text += self.random.choice(Vec::from_iter(options.split('¦'))).unwrap_or_default();
            text += after;
        }
        text
    }

    fn expand(&mut self, template: &str, depth: u32) -> Node {
        self.expansions += 1;
        let template = self.vary(template);
        let counter = if template.contains("<L>") {
            self.loops
        } else {
            self.loops.saturating_sub(1 + usize::from(self.random.u8(..5) == 0))
        };
        let helper = self.random.usize(..self.helpers.max(1));
        let template = template
            .replace("<e>", &self.expansions.to_string())
            .replace("<k>", &format!("k{counter}"))
            .replace("<h>", &format!("m{helper}"));
        let (mut node, mut rest) = (Node::fixed("", Vec::new()), &*template);
        while let Some(at) =
            rest.as_bytes().windows(3).position(|it| matches!(it, [b'<', b'a'..=b'z' | b'B' | b'L', b'>']))
        {
            node.template += &rest[..at];
            node.template.push('$');
            node.children.push(match rest.as_bytes()[at + 1] {
                b'B' => self.block(4),
                b'L' => self.loop_block(),
                kind => self.expression(kind, depth),
            });
            rest = &rest[at + 3..];
        }
        node.template += rest;
        node
    }

    fn expression(&mut self, kind: u8, depth: u32) -> Node {
        let (simplest, leaves, operations) = expressions::of_kind(kind);
        let is_leaf = depth == 0 || operations.is_empty() || self.random.u8(..4) == 0;
        let template = self.choose(if is_leaf { leaves } else { operations });
        Node { simplest: Some(simplest), ..self.expand(template, depth.saturating_sub(1)) }
    }

    fn block(&mut self, most: usize) -> Node {
        let count = self.random.usize(1..=most).min(self.budget);
        self.budget -= count;
        let statement = |this: &mut Self| {
            let (template, depth) = (this.choose(statements::ALL), this.random.u32(1..4));
            let node = this.expand(template, depth);
            Node { simplest: Some(""), template: node.template + "\n", ..node }
        };
        Node::fixed(format!("{{\n{}}}", "$".repeat(count)), (0..count).map(|_| statement(self)).collect())
    }

    fn loop_block(&mut self) -> Node {
        self.loops += 1;
        let block = self.block(3);
        self.loops -= 1;
        block
    }

    fn method(&mut self, statements: usize) -> Node {
        self.budget = statements;
        let term = |(output, factor)| Node {
            simplest: Some(""),
            ..Node::fixed(format!(" + {factor}L * {output}"), Vec::new())
        };
        let outputs = OUTPUTS.iter().zip((31..).step_by(2)).filter(|_| self.random.u8(..4) != 0);
        let outputs = Vec::from_iter(outputs.map(term));
        let result = Node::fixed("$".repeat(outputs.len()), outputs);
        let modifier = if self.random.u8(..10) == 0 { "synchronized " } else { "" };
        let template = format!("static {modifier}long m{}({PARAMETERS}) {{\n$$\nreturn 0$;\n}}\n", self.helpers);
        let method = Node::fixed(template, vec![self.expand(LOCALS, 0), self.block(statements.min(8)), result]);
        self.helpers += 1;
        method
    }
}

/// The body of a case's class. `Late` is not loaded until `Early`'s method has been called many times.
pub(crate) fn case(seed: u64) -> Node {
    let mut random = fastrand::Rng::with_seed(seed);
    let taste = random.u64(..);
    let mut generator = Generator { random, loops: 0, budget: 0, helpers: 0, taste, expansions: 0 };
    let sizes = [5, 12, [8, 20, 45][generator.random.usize(..3)]];
    let odd = crate::bytecode::name(seed);
    let template = format!(
        "static int si; static long sl; static volatile int vi; static Box escaped; static Early early = new Early();
         static class Early {{ int get(int x) {{ return x + 3; }} }}
         static class Late extends Early {{ int get(int x) {{ return x * 5; }} static Early make() {{ return new Late(); }} }}
         static class Lazy {{ static int value = si | 1; }}
         $$$public long seed() {{ return {seed}L; }}
         public long call(In in) {{ 
             long results = 0;
             try {{ results = {odd}.run(in.i, in.l, in.ints); }} catch (RuntimeException | IncompatibleClassChangeError e) {{ si += e.getClass().getName().length(); }}
             results += m2(in, in.k, in.l >> 3, in.box) + 3 * m1(in, in.i, in.l, in.box) + 5 * m0(in, in.j, in.k, in.box);
             return results + si + sl + vi + In.hash(escaped);
         }}"
    );
    Node::fixed(template, sizes.map(|size| generator.method(size)).into())
}
