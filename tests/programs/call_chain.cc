// Templates, virtual calls and destructors, for single-stepping from the trap on.
#include <algorithm>
#include <csignal>
#include <functional>
#include <map>
#include <memory>
#include <sstream>
#include <vector>

struct Shape {
    virtual ~Shape() = default;
    virtual std::string describe(int size) const = 0;
};

struct Square : Shape {
    std::string describe(int size) const override
    {
        std::ostringstream text;
        text << "square " << size * size;
        return text.str();
    }
};

int main(int count, char **)
{
    std::unique_ptr<Shape> shape = std::make_unique<Square>();
    std::function<bool(int, int)> order = [&](int left, int right) {
        return shape->describe(left) < shape->describe(right);
    };
    std::vector<int> sizes{count + 3, 2, 7};
    std::map<int, std::string> names;

    std::raise(SIGTRAP);
    names[count] = "first";
    std::sort(sizes.begin(), sizes.end(), order);
    return names.count(sizes[0]) > 1;
}
