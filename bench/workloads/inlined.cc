// Spend SECONDS of CPU time in the standard library's templates, which -O2 inlines many levels deep.
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <map>
#include <random>
#include <regex>
#include <string>
#include <unordered_map>
#include <vector>

int main(int argc, char **argv)
{
    const double seconds = argc > 1 ? std::atof(argv[1]) : 1;
    const std::regex pattern("([0-9])\\1+");
    std::mt19937 random;
    std::size_t total = 0;
    while (std::clock() < seconds * CLOCKS_PER_SEC) {
        std::vector<std::string> words(2000);
        std::generate(words.begin(), words.end(), [&] { return std::to_string(random()); });
        std::sort(words.begin(), words.end());
        std::map<std::string, int> ordered;
        std::unordered_map<std::string, int> hashed;
        for (const auto &word : words)
            hashed[word] = ordered[word.substr(3)] += std::regex_search(word, pattern);
        total += hashed.size();
    }
    return total == 0;
}
