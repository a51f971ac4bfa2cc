// The tests put more of the app here.
