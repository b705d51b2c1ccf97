#include "tests/unit/unit.h"

#include "daemon/binary/symbols/name_cache.h"

/* An instance of NULL is not checked. */
static void check(enum name_style style, const char *symbol, const char *name, const char *namespace_name,
                  const char *instance)
{
    scoped(name_cache) struct name_cache cache = {0};
    struct source_frame frame = {0};
    name_cache_fill(&cache, symbol, style, &frame);
    assert_string_equal(frame.name, name);
    assert_string_equal(frame.namespace_name, namespace_name);
    if (instance)
        assert_string_equal(frame.instance, instance);
}

TEST(suffixes_go)
{
    static const char *const symbols[] = {
        "f",       "f.cold",   "f.cold.12",    "f.isra.0",   "f.part.1.cold",      "f.constprop.0.isra.0",
        "f@V_1.2", "f@@V_1.2", "f.lto_priv.3", "f.llvm.123", "f.__uniq.45.llvm.6", "f.localalias",
    };
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        check(NAME_SYMBOL, symbols[i], "f", "", "");
    check(NAME_SYMBOL, "caml.List.map", "caml.List.map", "", "");
    check(NAME_SYMBOL, "_Z1fi.isra.0.cold", "f", "", "f(int)");
    check(NAME_PLT, "_ZN1a1fEi", "a::f@plt", "a", "a::f(int)@plt");
}

TEST(cxx)
{
    check(NAME_SYMBOL, "_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back", "std::vector",
          "std::vector<int, std::allocator<int> >::push_back(int const&)");
    check(NAME_SYMBOL, "_Z3maxIiET_S0_S0_", "max", "", "max<int>(int, int)");
    check(NAME_SYMBOL, "_ZN1AIiED2Ev", "A::~A", "A", "A<int>::~A()");
    check(NAME_SYMBOL, "_ZN1alsIiEEvRNS_1SET_", "a::operator<<", "a", NULL);
    check(NAME_SYMBOL, "_ZNK1AptEv", "A::operator->", "A", "A::operator->() const");
    check(NAME_SYMBOL, "_ZNK1AcvN1b1CEEv", "A::operator b::C", "A", NULL);
    check(NAME_SYMBOL, "_ZNK1AcvT_IiEEv", "A::operator auto", "A", "A::operator int<int>() const");
    check(NAME_SYMBOL, "_Znwm", "operator new", "", "operator new(unsigned long)");
    check(NAME_SYMBOL, "_ZN12_GLOBAL__N_11fEv", "(anonymous namespace)::f", "(anonymous namespace)", NULL);
    check(NAME_SYMBOL, "_ZZN1a1fEiENKUliE0_clEi", "a::f::{lambda#2}::operator()", "a::f::{lambda#2}",
          "a::f(int)::{lambda(int)#2}::operator()(int) const");
    check(NAME_SYMBOL, "_ZZ1fvENK3$_0clEv", "f::{lambda}::operator()", "f::{lambda}", "f()::$_0::operator()() const");
    check(NAME_SYMBOL, "_ZN1A4nameB5cxx11Ev", "A::name", "A", "A::name[abi:cxx11]()");
    check(NAME_SYMBOL, "_ZNSo5flushEv", "std::basic_ostream::flush", "std::basic_ostream", "std::ostream::flush()");
    check(NAME_SYMBOL, "_ZThn8_N1A1fEv", "A::f", "A", "non-virtual thunk to A::f()");
    check(NAME_SYMBOL, "_Znot_mangled", "_Znot_mangled", "", "");
}

TEST(spelled_cxx)
{
    check(NAME_SPELLED, "a::B<c::D<int> >::f<1>", "a::B::f", "a::B", "a::B<c::D<int> >::f<1>");
    check(NAME_SPELLED, "a::operator<", "a::operator<", "a", "");
    check(NAME_SPELLED, "a::operator<<", "a::operator<<", "a", "");
    check(NAME_SPELLED, "a::operator< <int>", "a::operator<", "a", NULL);
    check(NAME_SPELLED, "a::operator<< <int>", "a::operator<<", "a", NULL);
    check(NAME_SPELLED, "a::operator()<b::C>", "a::operator()", "a", NULL);
    check(NAME_SPELLED, "a::operator b::C", "a::operator b::C", "a", "");
    check(NAME_SPELLED, "a::operators::f", "a::operators::f", "a::operators", "");
}

TEST(rust)
{
    check(NAME_SYMBOL, "_ZN3app4part4cold17h0123456789abcdefE.llvm.77", "app::part::cold", "app::part", "");
    check(NAME_SYMBOL, "_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "app::main::{{closure}}",
          "app::main", "");
    check(NAME_SYMBOL, "_ZN38_$LT$a..V$LT$T$GT$$u20$as$u20$b..D$GT$4drop17h0123456789abcdefE", "<a::V as b::D>::drop",
          "<a::V as b::D>", "<a::V<T> as b::D>::drop");
    check(NAME_SYMBOL, "_ZN4core5slice29_$LT$impl$u20$$u5b$T$u5d$$GT$4sort17h0123456789abcdefE",
          "core::slice::<impl [T]>::sort", "core::slice::<impl [T]>", "");
    check(NAME_SYMBOL, "_RINvCs1_3app3runFEhEB2_", "app::run", "app", "app::run::<fn() -> u8>");
    check(NAME_SYMBOL, "_RNvMCs1_3appINtB2_4GridhE4fill", "app::Grid::fill", "app::Grid", "<app::Grid<u8>>::fill");
}

TEST(go)
{
    check(NAME_GO, "net/http.(*conn).serve.func1", "net/http.(*conn).serve.func1", "net/http", "");
    check(NAME_GO, "a.io/b.Map[go.shape.[]c.io/d.T].Get", "a.io/b.Map.Get", "a.io/b",
          "a.io/b.Map[go.shape.[]c.io/d.T].Get");
    check(NAME_GO, "main.init.0", "main.init.0", "main", "");
    check(NAME_GO, "type:.eq.[2]a/b.T", "type:.eq.[2]a/b.T", "", "");
}

TEST(a_symbol_that_doubles_at_each_step_loses_only_its_instance)
{
    scoped(vector) struct buffer symbol = {0};
    buffer_printf(&symbol, "_Z1f1AIiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        buffer_printf(&symbol, "S_IS%c_S%c_E", *digit, *digit);
    check(NAME_SYMBOL, buffer_text(&symbol), "f", "", "");
}

TEST(the_deepest_symbols_fit_the_stack)
{
    static const char *const starts[] = {"_Z1f", "_Z1fI", "_RINvC1a1f"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        scoped(vector) struct buffer symbol = {0};
        buffer_printf(&symbol, "%s", starts[i]);
        while (symbol.count < SYMBOL_LENGTH_MAX - 2)
            buffer_printf(&symbol, "P");
        const char *text = buffer_text(&symbol);
        check(NAME_SYMBOL, text, i ? text : "f", "", "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(suffixes_go),
        cmocka_unit_test(cxx),
        cmocka_unit_test(spelled_cxx),
        cmocka_unit_test(rust),
        cmocka_unit_test(go),
        cmocka_unit_test(a_symbol_that_doubles_at_each_step_loses_only_its_instance),
        cmocka_unit_test(the_deepest_symbols_fit_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
