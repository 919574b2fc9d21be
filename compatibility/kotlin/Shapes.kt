sealed interface Shape
data class Circle(val radius: Int) : Shape
data class Box(val width: Int, val height: Int) : Shape

fun Shape.area() = when (this) {
    is Circle -> 3 * radius * radius
    is Box -> width * height
}

fun main() {
    val shapes = sequence { for (n in 1..6) yield(if (n % 2 == 0) Circle(n) else Box(n, n + 1)) }
    println(shapes.groupBy { it::class.java.name }.mapValues { (_, all) -> all.sumOf { it.area() } })
}
