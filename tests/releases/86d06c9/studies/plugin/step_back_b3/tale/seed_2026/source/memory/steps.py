BACK = 2


def earlier(index, back):
    return max(0, index - back)
