// Functions whose short names are known.
#define KEEP __attribute__((noipa, used))

namespace phi {
template <typename T, int N> struct Tensor {
    KEEP Tensor() {}
    KEEP T operator()(int, const char *) const {
        return T();
    }
    template <typename U> KEEP bool operator<(U) {
        return true;
    }
    KEEP operator unsigned long() {
        return 2;
    }
    KEEP static void *operator new[](unsigned long) noexcept {
        return nullptr;
    }
};

namespace {
template <typename T> KEEP Tensor<T, 1> *convolve(void (*)(T), Tensor<T, (3 > 2)> &) {
    auto inner = [](T) KEEP { return nullptr; };
    return inner(T());
}
} // namespace
} // namespace phi

extern "C" int exported() {
    phi::Tensor<float, 1> tensor;
    phi::convolve<float>(nullptr, tensor);
    return tensor(0, "") + (tensor < 'c') + (unsigned long)tensor + !tensor.operator new[](1);
}
