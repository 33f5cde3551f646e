/* Stands in for libpython3.15.so, whose PyGILState_GetThisThreadState returns one of several such variables. */
__attribute__((visibility("hidden"))) __thread void *variables[3];

void set_variable(void *value) {
    variables[1] = value;
}

void *get_variable(void) {
    return variables[1];
}
