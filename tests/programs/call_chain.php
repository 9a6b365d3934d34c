<?php
// usage: call_chain.php SECONDS
// Reaches spin() in every way that PHP has, and prints PHP's own backtrace of each as JSON.
namespace Shop;

function cpu_time() {
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_utime.tv_usec'] / 1e6;
}

function spin() {
    echo json_encode(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS)), "\n";
    for ($sum = 0, $end = cpu_time() + $GLOBALS['argv'][1]; cpu_time() < $end;) {
        for ($i = 0; $i < 20000; $i++) $sum = ($sum * 31 + $i) % 1009; // the hot line
    }
    return $sum;
}

trait Discounts {
    function discount() { return spin(); }
}

class Basket {
    function inherited() { return spin(); }
}

class Cart extends Basket {
    use Discounts;

    function total() { return self::tax(); }
    static function tax() { return spin(); }
    function __call($name, $arguments) { return spin(); }
    function __get($name) { return spin(); }
    function mapped() {
        return array_map(function ($item) {
            return spin();
        }, [1]);
    }
}

class Receipt {
    function __destruct() { spin(); }
}

function items() {
    yield 1;
    yield spin();
}

function shelves() {
    yield from items();
    yield 2;
}

function aisles() {
    yield from shelves();
    yield 3;
}

function stores() {
    yield from aisles();
    yield 4;
}

function compare($left, $right) { return spin(); }

function descend($depth) { return $depth ? descend($depth - 1) + 1 : spin(); }

function fail() {
    try {
        throw new \Exception();
    } finally {
        spin();
    }
}

function in_fiber() {
    spin();
    \Fiber::suspend();
    spin();
}

function main() {
    $cart = new Cart();
    $cart->total();
    $cart->inherited();
    $cart->discount();
    $cart->missing();
    $cart->absent;
    $cart->mapped();
    \Closure::fromCallable([$cart, 'total'])();
    $receipt = new Receipt();
    unset($receipt);
    foreach (items() as $item);
    iterator_to_array(stores());
    $pair = [1, 2];
    usort($pair, 'Shop\compare');
    (new class { function nameless() { return spin(); } })->nameless();
    eval('\Shop\spin();');
    descend(200);
    try {
        fail();
    } catch (\Exception $error) {
    }
    if (PHP_VERSION_ID >= 80100) {
        $fiber = new \Fiber('Shop\in_fiber');
        $fiber->start();
        $fiber->resume();
    }
}

usleep(400000); // the first chain is brief, and the recorder has a program to load
main();
