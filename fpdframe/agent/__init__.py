"""The closed loop: acting, planning again, exploring and saving."""
