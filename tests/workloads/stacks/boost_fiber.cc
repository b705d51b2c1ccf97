#include <boost/context/fiber.hpp>

#include "../spin.h"

SPINNER(leaf)

int main()
{
    boost::context::fiber away{[](boost::context::fiber &&home) {
        leaf(0.1);
        return std::move(home);
    }};
    away = std::move(away).resume();
}
